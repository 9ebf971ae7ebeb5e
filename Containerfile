# SPDX-License-Identifier: GPL-2.0-only OR MIT
# An image that has rove-lab. Its containers need no privilege and no device:
#
#   podman build -t rove-lab .
#   podman run --rm -v "$PWD:/src" -w /src rove-lab rove-lab -- ./your-test
FROM docker.io/library/debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /rove
RUN make -C /rove lab-deb

FROM docker.io/library/debian:12
COPY --from=build /rove/build/lab-deb/rove-lab_*.deb /tmp/
RUN apt-get update && \
    apt-get install -y --no-install-recommends /tmp/rove-lab_*.deb \
        ibverbs-utils perftest rdmacm-utils && \
    rm -r /tmp/rove-lab_*.deb /var/lib/apt/lists/*
CMD ["rove-lab", "--", "bash"]
