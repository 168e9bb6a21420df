# A training set for a model of a penguin's mass, in which nothing leaks from the test rows.
input: data/penguins.parquet
passthrough: [year]
target: body_mass_g
steps:
  # Rows that cannot be used go to out/training.dprep/rejected.parquet, with the reason.
  - check:
      rules:
        weighed: body_mass_g IS NOT NULL # left out on new data, which has no target
        bill_shape: bill_length_mm > bill_depth_mm
      action: drop
      name: rejected
  - derive: {columns: {bill_ratio: bill_length_mm / bill_depth_mm}}
  - split: {fractions: {train: 0.8, test: 0.2}, by: species, seed: 7}
  # From here on, steps learn from the training rows alone.
  - impute_median: {by: species}
  - outliers_iqr: {action: clip, by: species}
  - impute_constant: {value: {sex: unknown}}
  # A training row gets its island's mean mass in the other folds, and so never sees its own.
  - encode_target: {columns: [island]}
  - encode_onehot: {columns: [species, sex]}
  # By default that takes neither the target, nor the year, nor the one-hot columns.
  - scale_zscore: {}
output: out/training
