{{ config(materialized="table") }}

SELECT region, sum(revenue) AS total FROM {{ target.schema }}.sales GROUP BY region
