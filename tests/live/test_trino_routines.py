from tests.support.engines import unique_name


def test_trino_passes_a_query_through_and_runs_an_inline_function(trino_server, start_gateway):
    table = unique_name()
    trino_server.postgres.run(f"CREATE TABLE {table} AS SELECT 1 AS id, 2.5::float8 AS amount, 'a' AS note")
    gateway = start_gateway(trino=trino_server.url("test"), config="analysis.catalog_wait_seconds = 60")
    with gateway.connect_trino(catalog="memory", schema="default") as connection:
        cursor = connection.cursor()
        rows = cursor.execute(
            "WITH FUNCTION latter(a bigint, b double) RETURNS double RETURN b * 2 SELECT latter(id, amount) AS doubled"
            f" FROM TABLE(pg.system.query(query => 'select id, amount from public.{table} where note <> ''b'''))"
        ).fetchall()
    record = gateway.record(cursor.query_id)
    assert (rows, record["gaps"]) == ([[5.0]], [])
    assert [(each["table"], each["column"]) for each in record["column_lineage"][0]["inputs"]] == [(table, "amount")]
    assert [each["filter_columns"] for each in record["sources"]] == [["note"]]
    assert [each["name"] for each in record["followed"]] == ["pg.system.query", "latter"]
