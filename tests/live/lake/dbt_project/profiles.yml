shop:
  target: gateway
  outputs:
    gateway:
      type: trino
      method: none
      host: 127.0.0.1
      port: "{{ env_var('TRINO_PORT') | as_number }}"
      user: dbt
      database: iceberg
      schema: "{{ env_var('TRINO_SCHEMA') }}"
      threads: 2
