# A database and two nodes. docs/operations/cluster.md says how to start it.
name: sexton

x-node: &node
  build: .
  restart: unless-stopped
  depends_on:
    database: { condition: service_healthy }
  # Running steps get this long to finish. Docker's default is ten seconds.
  stop_grace_period: 1h
  environment:
    SEXTON_DATABASE: postgres://sexton@database/sexton
    PGPASSWORD: ${DATABASE_PASSWORD:?set it in .env}
    SEXTON_SECRET_KEY: ${SEXTON_SECRET_KEY:?set it in .env}
    SEXTON_ADMIN_TOKEN: ${SEXTON_ADMIN_TOKEN:?set it in .env}
    SEXTON_PUBLIC_URL: ${SEXTON_PUBLIC_URL:-http://localhost:7370}
    SEXTON_GRACE: 59m

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: sexton
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sexton]
      interval: 2s
      retries: 30

  first:
    <<: *node
    ports: ["127.0.0.1:7370:7370"]
    volumes: [first:/data]

  second:
    <<: *node
    ports: ["127.0.0.1:7371:7370"]
    volumes: [second:/data]

volumes:
  database:
  first:
  second:
