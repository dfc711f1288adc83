"""One agent, written in three frameworks. A router hands the question to a SQL agent, whose first attempt fails.

None of this code knows of the gateway. The models are scripted, so no key and no download is needed.
"""

import os

DATABASE_URL = os.environ.get("DATABASE_URL", "postgresql://agent:agent@127.0.0.1:6543/shop")
SQLALCHEMY_URL = DATABASE_URL.replace("postgresql://", "postgresql+psycopg://", 1)

QUESTION = "What is revenue by region?"
SUBTASK = "Total the revenue of each region."
ATTEMPTS = [
    "SELECT region, SUM(amount) FROM sales GROUP BY region",
    "SELECT region, SUM(revenue) AS revenue FROM sales WHERE region LIKE '%' GROUP BY region ORDER BY region",
]
