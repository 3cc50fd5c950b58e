# From the root of the checkout: docker build -f packaging/Dockerfile -t pybpfprof .
FROM debian:12-slim AS build
WORKDIR /source
COPY tools/build-packages.txt tools/
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN apt-get update \
 && grep -v '^#' tools/build-packages.txt | xargs apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*
COPY . .
RUN cmake -S . -B /build -G Ninja -DBUILD_TESTING=OFF -DCMAKE_UNITY_BUILD=ON \
 && cmake --build /build \
 && cmake --install /build --prefix /image/usr --strip \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt

# No shell and no libraries. It runs as uid 0, the only user to whom a container runtime gives capabilities.
FROM scratch
COPY --from=build /image /
ENTRYPOINT ["/usr/bin/pybpfprof"]
CMD ["--help"]
