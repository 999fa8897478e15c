load_from:
  - python_module:
      module_name: harm_assets.definitions
      attribute: defs
      location_name: harm_assets
