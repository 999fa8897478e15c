# harm_resources.dbt_project sets these variables, and loads the `raw` schema before dbt runs.
harm:
  target: home
  outputs:
    home:
      type: duckdb
      path: "{{ env_var('HARM_DBT_DATABASE') }}"
      threads: 1
      config_options:
        # Without this, DuckDB 1.x clients cannot open the file.
        storage_compatibility_version: v1.0.0
        memory_limit: "{{ env_var('HARM_DBT_MEMORY') }}"
        threads: "{{ env_var('HARM_DBT_THREADS') }}"
        autoinstall_known_extensions: false
