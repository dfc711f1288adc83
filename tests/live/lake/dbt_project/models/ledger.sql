{{ config(materialized="incremental", incremental_strategy="merge", unique_key="id") }}

SELECT id, revenue * 100 AS cents FROM {{ target.schema }}.sales
