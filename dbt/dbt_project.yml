name: harm
config-version: 2
profile: harm

flags:
  send_anonymous_usage_stats: false

models:
  harm:
    # The staging schema is dropped before the database is published.
    staging:
      +schema: staging
      +materialized: view
    marts:
      +materialized: table
      +persist_docs: {relation: true, columns: true}
