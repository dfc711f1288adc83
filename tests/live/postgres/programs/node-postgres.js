const { Client } = require("pg");
const Cursor = require("pg-cursor");

async function main() {
  const client = new Client();
  const ids = new Set();
  const values = [];
  await client.connect();
  client.connection.on("parameterStatus", (status) => {
    if (status.parameterName === "lineage.query_id") ids.add(status.parameterValue);
  });
  values.push((await client.query("SELECT id FROM sales")).rowCount);
  for (const id of [1, 2]) {
    const named = { name: "region", text: "SELECT region FROM sales WHERE id = $1", values: [id] };
    values.push((await client.query(named)).rows[0].region);
  }
  for (const reads of [3, 1]) {
    const cursor = client.query(new Cursor("SELECT id FROM sales"));
    for (let read = 0; read < reads; read++) values.push((await cursor.read(10)).length);
    await cursor.close();
  }
  await client.query("SELECT 1 / $1::int", [0]).catch((error) => values.push(error.code));
  await client.query("");
  await client.end();
  console.log(JSON.stringify({ values, ids: [...ids] }));
}

main();
