# Hourly readings at New York's three airports, cleaned as three time series.
input: data/weather.parquet
steps:
  # Some hours were never reported. They get a row of missing values, so that a row is an hour.
  - resample: {along: time_hour, every: 1h, by: origin}
  # Blank readings that are far from those of the hours around them, such as a wind of 1,048 mph.
  # Weather does jump, so the threshold is generous.
  - outliers_window:
      columns: [temp, dewp, wind_speed, pressure]
      size: 25
      by: origin
      threshold: 8
      action: blank
  # Bridge short gaps with a straight line. A longer outage stays missing.
  - impute_interpolate:
      columns: [temp, dewp, humid, wind_speed, pressure]
      along: time_hour
      by: origin
      max_gap: 6h
  # Halfway between 350 and 10 degrees is not 180, so a direction is carried forward instead.
  - impute_interpolate: {columns: wind_dir, method: forward, by: origin, max_gap: 3}
  # The mean temperature of the last day, beside the reading. It uses no later hour.
  - smooth_window:
      columns: temp
      size: 1d
      along: time_hour
      by: origin
      center: false
      edges: blank
      suffix: _day
output: out/sensors
