# What a penguin's measurements say about its weight, and how far that can be trusted.
# There is no output: the job only analyses, and each analysis is a table in the results.
input: data/penguins.parquet
passthrough: [year]
target: body_mass_g
steps:
  # Predictors that go together share the credit, which widens their standard errors.
  - correlation: {}
  # Grams for each millimetre, with standard errors. Rows with a gap are left out.
  - regression: {}
  # The same for each species by itself, where bill depth turns out to matter.
  - regression: {by: species, name: regression_by_species}
  # The error on penguins that the fit has not seen, a tenth of them at a time.
  - cross_validate: {k: 10, seed: 7}
  # A 95% interval that assumes no distribution.
  - bootstrap: {statistic: correlation, columns: [flipper_length_mm, body_mass_g], by: species}
results: out/regression.dprep
