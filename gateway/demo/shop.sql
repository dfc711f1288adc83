-- The demo's database, as it stands before any agent connects. The values are made up, and the same on every run.

CREATE TABLE customers (
    id integer PRIMARY KEY,
    name text NOT NULL,
    email text NOT NULL,
    segment text NOT NULL,
    signed_up date NOT NULL
);
COMMENT ON TABLE customers IS 'Everyone who has an account with the shop';

CREATE TABLE products (
    id integer PRIMARY KEY,
    name text NOT NULL,
    category text NOT NULL,
    unit_cost numeric(10, 2) NOT NULL
);
COMMENT ON TABLE products IS 'What the shop sells, and what each item costs to buy in';

CREATE TABLE sales (
    id integer PRIMARY KEY,
    customer_id integer NOT NULL REFERENCES customers,
    product_id integer NOT NULL REFERENCES products,
    region text NOT NULL,
    year integer NOT NULL,
    sold_on date NOT NULL,
    quantity integer NOT NULL,
    revenue numeric(12, 2) NOT NULL
);
COMMENT ON TABLE sales IS 'One row for each order line';
COMMENT ON COLUMN sales.revenue IS 'In US dollars, net of discounts';

CREATE TABLE exchange_rates (
    region text PRIMARY KEY,
    currency text NOT NULL,
    per_dollar numeric(10, 4) NOT NULL
);
COMMENT ON TABLE exchange_rates IS 'The main currency of each region against the US dollar';

CREATE TABLE suppliers (
    id integer PRIMARY KEY,
    name text NOT NULL,
    category text NOT NULL,
    contact text,
    credit_rating text,
    yearly_spend numeric(12, 2)
);
COMMENT ON TABLE suppliers IS 'Who the shop buys from, kept up to date by agents';
INSERT INTO suppliers VALUES (1, 'Lumen Works', 'lighting', 'sales@lumen.example', 'A', NULL);

CREATE VIEW sale_margins AS
SELECT s.id, s.region, s.year, p.category, s.revenue - s.quantity * p.unit_cost AS margin
FROM sales s JOIN products p ON p.id = s.product_id;
COMMENT ON VIEW sale_margins IS 'Gross profit of each order line';

CREATE FUNCTION forecast_revenue(growth numeric) RETURNS TABLE (region text, forecast numeric) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT s.region, round(sum(s.revenue) * growth, 2) FROM sales s WHERE s.year = 2025 GROUP BY 1;
END
$$;

CREATE TABLE saved_reports (
    name text PRIMARY KEY,
    query text NOT NULL
);
COMMENT ON TABLE saved_reports IS 'Single figures that the staff have defined, each by its SQL';
INSERT INTO saved_reports VALUES ('Orders', 'SELECT count(*) FROM sales'), ('Accounts', 'SELECT count(*) FROM customers');

CREATE FUNCTION run_report(query text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    figure numeric;
BEGIN
    EXECUTE query INTO figure;
    RETURN figure;
END
$$;

CREATE SCHEMA marts;

INSERT INTO customers
SELECT n, 'Customer ' || n, 'customer' || n || '@example.com',
       (ARRAY['consumer', 'small business', 'enterprise'])[1 + n % 3], date '2022-01-01' + n * 3
FROM generate_series(1, 200) n;

INSERT INTO products VALUES
    (1, 'Desk lamp', 'lighting', 14.00), (2, 'Floor lamp', 'lighting', 38.50), (3, 'Oak desk', 'furniture', 210.00),
    (4, 'Task chair', 'furniture', 96.00), (5, 'Notebook', 'stationery', 1.80), (6, 'Fountain pen', 'stationery', 11.25),
    (7, 'Monitor arm', 'accessories', 27.00);

INSERT INTO sales
SELECT n, 1 + n * 37 % 199, p.id, (ARRAY['Americas', 'Europe', 'Asia', 'Africa'])[1 + n % 13 % 4],
       extract(year FROM day), day, 1 + n % 5, (1 + n % 5) * p.unit_cost * (1.3 + n % 11 / 20.0)
FROM generate_series(1, 5000) n
JOIN products p ON p.id = 1 + n % 7
CROSS JOIN LATERAL (SELECT date '2024-01-01' + n * 17 % 731) AS days (day);
