"""`diff`, `affected` and `forget` for Trino's statements."""

from lineage import Client, label


def test_trino(start_gateway, trino_server, trino_schema):
    trino_server.run(f"CREATE TABLE memory.{trino_schema}.sales AS SELECT 2025 AS year, 10 AS revenue")
    gateway = start_gateway(trino=trino_server.url("reader"), config="[recorder]\nhash_parameters = true")

    def sent(sql, parameters=None, **options):
        options = {"catalog": "memory", "schema": trino_schema, "timezone": "UTC", **options}
        with gateway.connect_trino(**options) as connection:
            cursor = connection.cursor()
            cursor.execute(sql, parameters).fetchall()
            return cursor.query_id

    total = "SELECT sum(revenue) FROM sales WHERE year = ?"
    prepared = [sent(total, [year], legacy_prepared_statements=True) for year in (2025, 2025, 2024)]
    immediate = [sent(total, [year], legacy_prepared_statements=False) for year in (2025, 2024)]
    in_tokyo = sent(total, [2025], legacy_prepared_statements=True, timezone="Asia/Tokyo")
    fix = sent(label("INSERT INTO sales VALUES (2025, 5)", user_id="ann", user_question="Add mine"))
    later = sent(total, [2025], legacy_prepared_statements=True)
    with Client(gateway.api_url, gateway.token(scopes=["erase"])) as client:
        pairs = [(prepared[0], other) for other in (*prepared[1:], in_tokyo, later)]
        replies = [client.diff(*pair) for pair in (*pairs, immediate)]
        found = [[each["aspect"] for each in reply["differences"]] for reply in replies]
        assert found == [[], ["parameters"], ["settings"], ["versions"], ["literals"]]
        assert "parameters_not_hashed" not in str(replies)
        assert client.query(later)["settings"] == {"TimeZone": "UTC", "search_path": f"memory.{trino_schema}"}
        assert {each["query_id"] for each in client.affected(fix)["queries"]} == {*prepared, *immediate, in_tokyo}
        assert client.forget("ann")["statements"] == 1
        assert client.query(fix)["query"]["sql"] == "INSERT INTO sales VALUES (?, ?)"
