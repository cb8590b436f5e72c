load_from:
  - python_module:
      module_name: marq_assets.definitions
      attribute: defs
      location_name: marq
