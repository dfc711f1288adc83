{{ config(materialized="table") }}

SELECT region, sum(revenue) AS total FROM public.sales WHERE year = 2025 GROUP BY region
