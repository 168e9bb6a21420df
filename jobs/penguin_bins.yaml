# The Palmer penguins' measurements, cut into the ranges that tell their species apart.
# After the run, `dprep show jobs/out/penguin_bins.dprep` lists the edges.
input: data/penguins.parquet
passthrough: [year]
target: species
steps:
  # How many bits each column tells about the species.
  - information_gain: {}
  # Cut from the top down, for as long as a cut pays for itself by the MDL rule.
  - bin_entropy: {columns: [bill_length_mm, bill_depth_mm], labels: true}
  # Merge from the bottom up, until all neighbours differ at the 1% level.
  - bin_chimerge: {columns: [flipper_length_mm, body_mass_g], alpha: 0.01, labels: true}
  # The same again, to see what the bins have kept.
  - information_gain: {name: gain_after}
output: out/penguin_bins
