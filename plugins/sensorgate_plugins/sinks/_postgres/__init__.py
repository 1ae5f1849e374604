"""The parts of the PostgreSQL sink. They need psycopg."""
