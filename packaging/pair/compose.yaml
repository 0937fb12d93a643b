# Two brokers on one PostgreSQL database. docs/install.md says how to start them.
name: towline-pair

x-broker: &broker
  build:
    context: ../..
    dockerfile: packaging/Containerfile
  environment:
    PGPASSWORD: ${DATABASE_PASSWORD:?set it to a new password}
    ADMIN_PASSWORD_HASH: ${ADMIN_PASSWORD_HASH:?set it to the output of towline hash-password}
  volumes:
    - ./towline.toml:/etc/towline/towline.toml:ro
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

services:
  a:
    <<: *broker
    command: serve --config /etc/towline/towline.toml --name a
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:8161:8161"]

  b:
    <<: *broker
    command: serve --config /etc/towline/towline.toml --name b
    ports: ["127.0.0.1:61617:61616", "127.0.0.1:8162:8161"]

  postgres:
    image: docker.io/library/postgres:15
    environment:
      POSTGRES_USER: towline
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the server that the image runs for its set-up listens on a socket only.
      test: pg_isready --host 127.0.0.1 --username towline
      interval: 2s
      retries: 30

volumes:
  database:
