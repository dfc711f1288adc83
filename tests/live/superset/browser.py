"""Runs in Superset's environment, and makes the requests of a user who builds a chart and opens its dashboard.

The arguments are a SQLAlchemy URL and a schema with the table `sales`. It prints the dashboard's id and the rows.
"""

import json
import sys

from superset.app import create_app

app = create_app()
client = app.test_client()


def add_an_administrator():
    with app.app_context():
        security = app.appbuilder.sm
        if not security.find_user("ana"):
            app.appbuilder.add_permissions(update_perms=True)
            security.add_user("ana", "Ana", "Lee", "ana@example.com", security.find_role("Admin"), "ana")


def post(path, **body):
    response = client.post(f"/api/v1/{path}", json=body)
    assert response.status_code in (200, 201), f"{path}: {response.text}"
    return response.json


def open_a_dashboard(url, schema):
    token = post("security/login", username="ana", password="ana", provider="db")["access_token"]
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    database = post("database/", database_name=schema, sqlalchemy_uri=url)["id"]
    dataset = post("dataset/", database=database, schema=schema, table_name="sales")["id"]
    dashboard = post("dashboard/", dashboard_title="Revenue")["id"]
    source = {"datasource_id": dataset, "datasource_type": "table"}
    chart = post("chart/", slice_name="By region", viz_type="pie", dashboards=[dashboard], **source)["id"]
    total = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "revenue"}, "label": "total"}
    query = {
        "columns": ["region"],
        "metrics": [total],
        "filters": [{"col": "year", "op": "==", "val": 2025}],
        "orderby": [[total, False]],
    }
    reply = post(
        "chart/data",
        datasource={"id": dataset, "type": "table"},
        queries=[query],
        form_data={"slice_id": chart, "dashboardId": dashboard},
    )
    return {"dashboard": dashboard, "rows": reply["result"][0]["data"]}


add_an_administrator()
print(json.dumps(open_a_dashboard(*sys.argv[1:])))
