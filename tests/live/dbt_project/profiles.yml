shop:
  target: gateway
  outputs:
    gateway:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('PGPORT') | as_number }}"
      user: postgres
      password: "{{ env_var('PGPASSWORD') }}"
      dbname: "{{ env_var('PGDATABASE') }}"
      schema: marts
      threads: 2
