"""Real engines with sample data, and scripted agent queries. The tests and benchmarks start their engines here too."""
