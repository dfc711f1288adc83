{{ config(materialized="incremental", incremental_strategy="delete+insert", unique_key="id") }}

SELECT id, revenue * 100 AS cents FROM {{ target.schema }}.sales
