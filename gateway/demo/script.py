"""What the demo's agents ask, in order. The first answer is its story, and the rest fill the web page's views."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from zlib import crc32


@dataclass(frozen=True, slots=True)
class Step:
    sql: str
    labels: dict[str, Any]
    fails: bool = False


def _asked(question: str, pipeline: str, session: str, **more: str) -> dict[str, str]:
    answer = f"{session}-{crc32(question.encode()):08x}"
    return {"user_question": question, "agent_pipeline": pipeline, "session_id": session, "answer_id": answer, **more}


_REVENUE_SQL = "SELECT region, SUM(revenue) FROM sales GROUP BY region"
_REVENUE = _asked(
    "What is revenue by region?",
    "router_agent,sql_agent",
    "chat-1",
    user_id="maria",
    traceparent="00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
)
_PROFIT = _asked("Which product categories made the most profit in 2025?", "router_agent,analyst_agent", "chat-2")
_REPORT = _asked("Build the monthly revenue report in local currencies", "planner_agent,etl_agent", "job-1")
_RATINGS = _asked("Check our suppliers' credit ratings", "planner_agent,research_agent", "job-5")

STAMPED_TABLES = ("suppliers", "exchange_rates")
ANSWER = _REVENUE["answer_id"]
FIRST_QUERY = "revenue-by-region"
AUDITED_COLUMN = "customers.email"
CHECKED_MIGRATION = "ALTER TABLE sales RENAME COLUMN region TO territory"
OUTSIDE_WRITE = "UPDATE suppliers SET contact = 'accounts@oakline.example' WHERE id = 2"

POSTGRES_STEPS = (
    Step(
        "UPDATE sales SET revenue = round(revenue * 0.9, 2) WHERE id = 4200",
        _asked("Book the discount on order 4200", "intake_agent", "job-0"),
    ),
    Step(_REVENUE_SQL, {**_REVENUE, "query_id": FIRST_QUERY}),
    Step(
        """SELECT c.name, SUM(s.revenue) AS spent, RANK() OVER (ORDER BY SUM(s.revenue) DESC) AS place
FROM sales s JOIN customers c ON c.id = s.customer_id
WHERE c.segment = 'enterprise'
GROUP BY c.name ORDER BY spent DESC LIMIT 10""",
        _asked("Who are our ten best enterprise customers?", "router_agent,sql_agent", "chat-1", user_id="maria"),
    ),
    Step("SELECT category, SUM(profit) FROM sale_margins WHERE year = 2025 GROUP BY category", _PROFIT, fails=True),
    Step(
        "SELECT category, SUM(margin) AS profit FROM sale_margins WHERE year = 2025 GROUP BY category ORDER BY 2 DESC",
        _PROFIT,
    ),
    Step(
        "INSERT INTO exchange_rates VALUES\n"
        "('Americas', 'USD', 1), ('Europe', 'EUR', 0.92), ('Asia', 'JPY', 151.3), ('Africa', 'ZAR', 18.4)",
        _asked("Load today's exchange rates", "planner_agent,ingest_agent", "job-1", source="rates.example.com"),
    ),
    Step(
        """CREATE TABLE marts.daily_sales AS
SELECT sold_on, region, COUNT(*) AS orders, SUM(revenue) AS revenue FROM sales GROUP BY sold_on, region""",
        _REPORT,
    ),
    Step(
        """CREATE TABLE marts.monthly_revenue AS
SELECT CAST(date_trunc('month', d.sold_on) AS date) AS month, d.region, r.currency,
       SUM(d.revenue) AS revenue, SUM(d.revenue * r.per_dollar) AS local_revenue
FROM marts.daily_sales d JOIN exchange_rates r ON r.region = d.region
GROUP BY 1, 2, 3""",
        {**_REPORT, "note": "Converted at the rates of the day of the load"},
    ),
    Step(
        """CREATE TABLE marts.revenue_growth AS
SELECT month, region, revenue, revenue / LAG(revenue) OVER (PARTITION BY region ORDER BY month) - 1 AS growth
FROM marts.monthly_revenue""",
        _REPORT,
    ),
    Step(
        "SELECT month, region, growth FROM marts.revenue_growth WHERE month >= DATE '2025-01-01' ORDER BY month",
        {"consumer": "dashboard:Revenue overview", "user_id": "finance-team"},
    ),
    Step(
        "SELECT currency, SUM(local_revenue) AS total FROM marts.monthly_revenue GROUP BY currency",
        {"consumer": "dashboard:Revenue overview", "user_id": "finance-team"},
    ),
    Step(
        """SELECT c.id, c.segment, COUNT(s.id) AS orders, MAX(s.sold_on) AS last_order
FROM customers c LEFT JOIN sales s ON s.customer_id = c.id GROUP BY c.id, c.segment""",
        _asked("Which customers are likely to leave?", "feature_agent", "job-2", consumer="feature_view:activity"),
    ),
    Step(
        "SELECT month, region, revenue FROM marts.monthly_revenue ORDER BY month",
        _asked("Retrain the revenue forecast", "planner_agent,training_agent", "job-3", consumer="model:forecast"),
    ),
    Step(
        "SELECT r.currency, f.forecast FROM forecast_revenue(1.08) f JOIN exchange_rates r ON r.region = f.region",
        _asked("What will each region earn next year?", "router_agent,analyst_agent", "chat-2"),
    ),
    Step(
        "CREATE TABLE marts.newsletter AS SELECT id, lower(email) AS address FROM customers WHERE segment = 'consumer'",
        _asked("Prepare the spring newsletter", "planner_agent,etl_agent", "job-6"),
    ),
    Step(
        "SELECT address FROM marts.newsletter ORDER BY id LIMIT 20",
        _asked("Who will get the newsletter?", "router_agent,sql_agent", "chat-4", user_id="tom"),
    ),
    Step(
        "SELECT name, run_report(query) AS figure FROM saved_reports",
        _asked("Show me the staff's saved figures", "router_agent,analyst_agent", "chat-2"),
    ),
    Step(
        """INSERT INTO suppliers (id, name, category, contact, credit_rating) VALUES
(2, 'Oakline', 'furniture', 'hello@oakline.example', 'A'), (3, 'Paper Mill', 'stationery', 'desk@mill.example', 'B'),
(4, 'Armature', 'accessories', 'info@armature.example', 'C')""",
        _asked("Add the suppliers from the new contracts", "intake_agent", "job-4", source="contracts.example.com"),
    ),
    Step(
        """UPDATE suppliers SET yearly_spend = bought.spend
FROM (SELECT p.category, SUM(s.quantity * p.unit_cost) AS spend
      FROM sales s JOIN products p ON p.id = s.product_id WHERE s.year = 2025 GROUP BY p.category) bought
WHERE bought.category = suppliers.category""",
        _asked("How much did we spend with each supplier in 2025?", "router_agent,analyst_agent", "chat-2"),
    ),
    Step(
        "UPDATE suppliers SET credit_rating = 'BB' WHERE id = 2",
        {**_RATINGS, "source": "ratings.example.com", "note.credit_rating": "Downgraded after a late annual report"},
    ),
    Step("DELETE FROM suppliers WHERE id = 4", {**_RATINGS, "note": "No longer trading"}),
)

TRINO_STEPS = (Step(_REVENUE_SQL, {**_REVENUE, "session_id": "chat-3", "answer_id": "chat-3-on-trino"}),)
