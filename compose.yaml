# One Qdrant node for the tests, reachable from this machine alone:
#   docker compose up -d
#   QDRANT_URL=http://localhost:6333 pytest tests/stores -k server
services:
  qdrant:
    image: qdrant/qdrant:v1.19.0
    ports:
      - "127.0.0.1:6333:6333" # HTTP
      - "127.0.0.1:6334:6334" # gRPC
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
