load_from:
  - grpc_server:
      location_name: fixmine
      host:
        env: FIXMINE_CODE_HOST
      port:
        env: FIXMINE_CODE_PORT
