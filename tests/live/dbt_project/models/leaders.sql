{{ config(materialized="view") }}

SELECT region, total AS amount FROM {{ ref("totals") }} WHERE total > 10
