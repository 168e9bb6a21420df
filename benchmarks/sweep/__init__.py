"""Every step and analysis, through every interface, on tables of many shapes."""
