// `import` does not search NODE_PATH.
const { default: postgres } = await import(`${process.env.NODE_PATH}/postgres/src/index.js`);

const sql = postgres({ max: 1, connection: { options: process.env.PGOPTIONS } });
const results = await Promise.all([1, 2, 3].map((id) => sql`SELECT region FROM sales WHERE id = ${id}`));
await sql.end();
console.log(JSON.stringify(results.map(([row]) => row.region)));
