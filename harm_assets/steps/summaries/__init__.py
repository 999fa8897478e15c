"""Building dbt's models into one database, and checking the results."""
