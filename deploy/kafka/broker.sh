#!/usr/bin/env bash
# Runs one Apache Kafka node in KRaft mode on loopback, for trying Stackwell out and for its tests.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(cd "$here/../.." && pwd)/build/kafka
jars=$build/jars

usage() {
    cat <<END
Usage: $0 [OPTION]...

Runs one Kafka broker on 127.0.0.1, in the foreground. Starting it again on the same
directory keeps its topics. A port of 0 picks a free one.

  --data DIR        where it keeps its data (default: build/kafka/data)
  --port PORT       the plain listener (default: 9092)
  --sasl-port PORT  also listen for SASL/PLAIN over TLS, as user "stackwell" with the password
                    in \$BROKER_PASSWORD. Clients trust DIR/certificate.pem
  --set NAME=VALUE  any other broker setting; may be repeated
  --fetch           only download the jars
  --help

The addresses are printed, and written to DIR/address and DIR/sasl-address.
END
}

fail() {
    echo "broker.sh: $*" >&2
    exit 1
}

need() {
    command -v "$1" >/dev/null || fail "$1 is missing: install the Debian package $2"
}

# The copy of the pom says which one the jars came from, and that they are complete.
fetch_jars() {
    cmp -s "$here/pom.xml" "$jars/pom.xml" && return
    need mvn maven
    echo "Downloading Kafka's jars into $jars" >&2
    rm -rf "$jars"
    mvn --batch-mode --quiet --file "$here/pom.xml" dependency:copy-dependencies -DoutputDirectory="$jars" >&2
    cp "$here/pom.xml" "$jars/pom.xml"
}

# Prints PORT, or for 0 one that is unused and below the range that outgoing connections take theirs from.
choose_port() {
    local port=$1 sockets
    if ! [[ $port =~ ^(0|[1-9][0-9]{0,4})$ ]] || ((port > 65535)); then
        fail "\"$port\" is not a port"
    fi
    sockets=$(cat /proc/net/tcp*)
    while ((port == 0)); do
        port=$((10000 + SRANDOM % 22000))
        [[ $sockets == *$(printf ':%04X ' "$port")* ]] && port=0
    done
    echo "$port"
}

make_certificate() {
    [[ -s $data/keystore.pem ]] && return
    need openssl openssl
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650 -subj /CN=localhost \
        -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout "$data/key.pem" -out "$data/certificate.pem" \
        2>"$data/openssl.log" || fail "cannot make a certificate: see $data/openssl.log"
    cat "$data/key.pem" "$data/certificate.pem" >"$data/keystore.pem"
}

data=$build/data
port=9092
sasl_port=
settings=()
while (($#)); do
    case $1 in
    --help | -h) usage && exit ;;
    --fetch)
        fetch_jars
        exit
        ;;
    --data | --port | --sasl-port | --set) (($# > 1)) || fail "$1 needs a value" ;;&
    --data) data=$2 ;;
    --port) port=$2 ;;
    --sasl-port) sasl_port=$2 ;;
    --set) settings+=("$2") ;;
    *) fail "unknown option $1: try --help" ;;
    esac
    shift 2
done

need java default-jre-headless
port=$(choose_port "$port")
controller_port=$(choose_port 0)
fetch_jars
umask 077 # the directory may hold a password and a key
mkdir -p "$data"
data=$(cd "$data" && pwd)
# The broker inherits the lock, so a second start cannot rewrite the settings of one that is running.
exec 9>"$data/lock"
flock --nonblock 9 || fail "another broker is using $data"

listeners=PLAINTEXT://127.0.0.1:$port
rm -f "$data/sasl-address"
if [[ -n $sasl_port ]]; then
    [[ ${BROKER_PASSWORD:-} =~ ^[[:alnum:]._+-]+$ ]] ||
        fail "--sasl-port needs BROKER_PASSWORD, made of letters, digits and . _ + -"
    sasl_port=$(choose_port "$sasl_port")
    make_certificate
    listeners+=,SASL_SSL://127.0.0.1:$sasl_port
    login="org.apache.kafka.common.security.plain.PlainLoginModule required user_stackwell=\"$BROKER_PASSWORD\";"
    settings=("sasl.enabled.mechanisms=PLAIN" "listener.name.sasl_ssl.plain.sasl.jaas.config=$login"
        "ssl.keystore.type=PEM" "ssl.keystore.location=$data/keystore.pem" "${settings[@]}")
    echo "127.0.0.1:$sasl_port" >"$data/sasl-address"
    echo "Kafka will listen for SASL/PLAIN over TLS on 127.0.0.1:$sasl_port" >&2
fi

cat >"$data/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
listeners=$listeners,CONTROLLER://127.0.0.1:$controller_port
advertised.listeners=$listeners
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAINTEXT
log.dirs=$data/log
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
# One small node: few threads, no large buffers, and a short wait to rejoin after it was killed.
num.network.threads=1
num.io.threads=2
log.cleaner.dedupe.buffer.size=2097152
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
$(printf '%s\n' "${settings[@]}")
END

java=(java -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.net.preferIPv4Stack=true
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info
    -cp "$jars/*")
if [[ ! -f $data/log/meta.properties ]]; then
    cluster=$(head -c 16 /dev/urandom | base64 | tr '/+' '__' | tr -d =)
    "${java[@]}" kafka.tools.StorageTool format --config "$data/server.properties" --cluster-id="$cluster" >&2
fi
echo "127.0.0.1:$port" >"$data/address"
echo "Kafka will listen on 127.0.0.1:$port" >&2
exec "${java[@]}" kafka.Kafka "$data/server.properties"
