#!/usr/bin/env bash
# Runs one MinIO server on loopback, for trying a cluster out and for its tests.
set -euo pipefail

release=2025.01.20.14.49.07
build=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/build/s3

usage() {
    cat <<END
Usage: $0 DIR PORT, or $0 --fetch

Serves the bucket "stackwell" from DIR on 127.0.0.1:PORT, in the foreground, to the credentials in
\$STACKWELL_S3_ACCESS_KEY and \$STACKWELL_S3_SECRET_KEY (8 characters at least). It uses the minio on PATH, or else
installs conda-forge's with micromamba, which --fetch does alone.
END
}

find_minio() {
    minio=$(command -v minio) && return
    minio=$build/$release/bin/minio
    [[ -x $minio ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "server.sh: put minio or micromamba on PATH; Debian 12 has neither" >&2
        exit 1
    fi
    echo "Installing MinIO into $build" >&2
    micromamba create --yes --quiet --prefix "$build/$release" --channel conda-forge "minio-server=$release" >&2
}

if [[ ${1:-} == --fetch ]]; then
    find_minio
    exit
elif (($# != 2)); then
    usage >&2
    exit 2
fi

find_minio
mkdir -p "$1/objects/stackwell"
export MINIO_ROOT_USER=$STACKWELL_S3_ACCESS_KEY MINIO_ROOT_PASSWORD=$STACKWELL_S3_SECRET_KEY
export MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off
exec "$minio" server --quiet --address "127.0.0.1:$2" --certs-dir "$1/certificates" "$1/objects"
