# nginx accepts lines on port 5140, "runnel" writes them to Kafka with their sender's address, and
# "lake" files them in a directory for each day.
#
#   docker compose up -d
#   echo '{"ts":"2026-06-14T23:59:59Z"}' > /dev/tcp/127.0.0.1/5140
#   docker compose exec lake ls -R buckets   # a file appears within two minutes
x-runnel: &runnel
  build: {context: ../.., dockerfile: examples/container/Dockerfile}
  environment:
    RUNNEL_BROKERS: kafka:9092
  restart: on-failure
  stop_grace_period: 70s # longer than the tools' own --stop-timeout
  depends_on: [kafka]

services:
  nginx:
    image: nginx:1.28
    ports: ["127.0.0.1:5140:5140"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    networks:
      default: {ipv4_address: 172.28.52.10}
    depends_on: [runnel]

  runnel:
    <<: *runnel
    command:
      - >-
        pp-listen 0.0.0.0:5240 --proxy 172.28.52.10 | tag-origin
        | ev-spool spool | kafka-put -t events
    volumes: ["state:/var/lib/runnel"]

  # It is restarted until the first event has created the topic. For HDFS, use a root like
  # webhdfs://nn:9870/events/%F instead.
  lake:
    <<: *runnel
    command:
      - >-
        kafka-get -t events -G lake | ts-extract --json ts
        | hdfs-bucket 'buckets/%F' --roll-interval 10s
    volumes: ["lake:/var/lib/runnel"]

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

networks:
  default:
    ipam:
      # pp-listen trusts PROXY headers from nginx's address, so no other container may be assigned
      # it.
      config: [{subnet: 172.28.52.0/24, ip_range: 172.28.52.128/25}]

volumes:
  state:
  lake:
  kafka:
