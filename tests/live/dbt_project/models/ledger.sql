{{ config(materialized="incremental", unique_key="id") }}

SELECT id, revenue * 100 AS cents FROM public.sales
{% if is_incremental() %} WHERE id > (SELECT max(id) FROM {{ this }}) {% endif %}
