load_from:
  - python_module:
      module_name: fixmine.pipelines.definitions
      location_name: fixmine
