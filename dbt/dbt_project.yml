name: harm
config-version: 2
profile: harm

flags:
  send_anonymous_usage_stats: false
  # Without this, dbt warns of every user's model that refers to one of ours.
  require_ref_searches_node_package_before_root: true

models:
  harm:
    # The staging schema is dropped before the database is published.
    staging:
      +schema: staging
      +materialized: view
    intermediate:
      +schema: staging
      +materialized: view
    marts:
      +materialized: table
      +persist_docs: {relation: true, columns: true}
