# From the top of the repository: docker build -f examples/container/Dockerfile -t runnel .
FROM debian:12-slim AS build
COPY cmake/packages.sh /runnel/cmake/
RUN /runnel/cmake/packages.sh build
COPY . /runnel
WORKDIR /runnel
RUN cmake -S . -B /build -G Ninja && cmake --build /build --target package

FROM debian:12-slim
RUN --mount=from=build,source=/build,target=/build \
    apt-get update \
    && apt-get install -y --no-install-recommends /build/runnel_*.deb ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/runnel runnel
COPY examples/container/entrypoint.sh /usr/local/bin/
USER 10001
ENV STATE_DIRECTORY=/var/lib/runnel
WORKDIR /var/lib/runnel
VOLUME /var/lib/runnel
ENTRYPOINT ["entrypoint.sh"]
