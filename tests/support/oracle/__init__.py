"""PostgreSQL as the judge of lineage: `postgres` asks it, and `compare` holds an analysis against its answer."""
