# Which penguins are most alike? Gower's distance weighs measurements and categories equally: a
# measurement counts by its share of the range, a category as the same or not, and a gap not at all.
input: data/penguins.parquet
steps:
  # Each bird's three nearest, by row number. Species is left out, so that it can test the result.
  # Rows 3 and 271 were not measured, and so seem identical to every bird on their island.
  - neighbors:
      metric: gower
      columns: &traits
        [island, sex, bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g]
      k: 3
  # All pairs that are at least 99% alike.
  - distances: {name: twins, metric: gower, columns: *traits, max_distance: 0.01, similarity: true}
results: out/similar_penguins
