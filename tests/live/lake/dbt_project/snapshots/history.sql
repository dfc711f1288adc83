{% snapshot history %}
{{ config(unique_key="id", strategy="timestamp", updated_at="changed") }}

SELECT id, region, changed FROM {{ target.schema }}.sales
{% endsnapshot %}
