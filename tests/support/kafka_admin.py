"""Administers a real Kafka broker over its wire protocol, without the start time of a JVM."""

import io
import socket
import struct

from harness import TIMEOUT_SECONDS, wait_until

PRODUCE, LIST_OFFSETS, OFFSET_COMMIT, OFFSET_FETCH, FIND_COORDINATOR = 0, 2, 8, 9, 10
CREATE_TOPICS, DELETE_TOPICS, DELETE_RECORDS, CREATE_PARTITIONS = 19, 20, 21, 37
DELETE_GROUPS = 42
TIMEOUT_FIELD = struct.pack(">i", TIMEOUT_SECONDS * 1000)


def encode_string(text):
    return struct.pack(">h", len(text.encode())) + text.encode()


def encode_array(*items):
    return struct.pack(">i", len(items)) + b"".join(items)


def encode_partition(topic, partition, fields=b""):
    """Returns a list of one topic with one partition."""
    return encode_array(encode_string(topic) + encode_array(struct.pack(">i", partition) + fields))


def encode_varint(number):
    number, encoded = (number << 1) ^ (number >> 63), b""
    while number > 127:
        number, encoded = number >> 7, encoded + bytes([number & 127 | 128])
    return encoded + bytes([number])


def compute_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def encode_batch(records):
    """Returns a batch with the bodies and timestamps of `records`, and no keys or headers."""
    times = [int(record["headers"]["timestamp"]) for record in records]
    count = len(records)
    data = struct.pack(">hiqqqhii", 0, count - 1, times[0], max(times), -1, -1, -1, count)
    for index, record in enumerate(records):
        body = record["body"].encode()
        numbers = times[index] - times[0], index, -1, len(body)
        fields = b"\0" + b"".join(map(encode_varint, numbers)) + body + b"\0"
        data += encode_varint(len(fields)) + fields
    return struct.pack(">qiibI", 0, len(data) + 9, -1, 2, compute_crc32c(data)) + data


def get_final_error(response):
    return struct.unpack(">h", response[-2:])[0]


class KafkaAdmin:
    """`address` must lead the partitions and coordinate the groups that it is asked about."""

    def __init__(self, address):
        self.address = address

    def _send_request(self, api_key, version, body):
        host, port = self.address.split(":")
        request = struct.pack(">hhi", api_key, version, 0) + encode_string("test") + body
        with socket.create_connection((host, int(port)), TIMEOUT_SECONDS) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            with connection.makefile("rb") as reader:
                return reader.read(struct.unpack(">i", reader.read(4))[0])[4:]

    def _retry_request(self, api_key, version, body):
        """Repeats a request whose response ends in an error code, until that is 0."""
        wait_until(lambda: get_final_error(self._send_request(api_key, version, body)) == 0)

    def _wait_for_partitions(self, topic, partition_count):
        wait_until(
            lambda: all(self.get_end_offset(topic, n) is not None for n in range(partition_count))
        )

    def get_end_offset(self, topic, partition=0):
        """Returns the high watermark, or None if the partition is unavailable."""
        body = struct.pack(">i", -1) + encode_partition(topic, partition, struct.pack(">q", -1))
        error, _, offset = struct.unpack(">hqq", self._send_request(LIST_OFFSETS, 1, body)[-18:])
        return None if error else offset

    def create_topic(self, topic, partition_count=1, **settings):
        configs = [
            encode_string(name.replace("_", ".")) + encode_string(str(value))
            for name, value in settings.items()
        ]
        fields = struct.pack(">ih", partition_count, 1) + encode_array() + encode_array(*configs)
        body = encode_array(encode_string(topic) + fields) + TIMEOUT_FIELD + b"\0"
        self._send_request(CREATE_TOPICS, 2, body)
        self._wait_for_partitions(topic, partition_count)

    def delete_topic(self, topic):
        self._retry_request(DELETE_TOPICS, 1, encode_array(encode_string(topic)) + TIMEOUT_FIELD)
        wait_until(lambda: self.get_end_offset(topic) is None)

    def add_partitions(self, topic, partition_count):
        entry = encode_string(topic) + struct.pack(">ii", partition_count, -1)
        self._send_request(CREATE_PARTITIONS, 0, encode_array(entry) + TIMEOUT_FIELD + b"\0")
        self._wait_for_partitions(topic, partition_count)

    def append_records(self, topic, records):
        """Writes records that kafka-get printed back with their timestamps, as a restore would."""
        batch = encode_batch(records)
        entry = encode_partition(topic, 0, struct.pack(">i", len(batch)) + batch)
        body = struct.pack(">hh", -1, -1) + TIMEOUT_FIELD + entry
        assert get_final_error(self._send_request(PRODUCE, 3, body)[:-20]) == 0

    def delete_records(self, topic, end_offset):
        body = encode_partition(topic, 0, struct.pack(">q", end_offset)) + TIMEOUT_FIELD
        self._retry_request(DELETE_RECORDS, 0, body)

    def delete_group(self, group):
        self._retry_request(DELETE_GROUPS, 0, encode_array(encode_string(group)))

    def commit_offset(self, group, topic, offset, metadata=""):
        """Commits as a client that is not a member, so it waits until the group is empty."""
        self._send_request(FIND_COORDINATOR, 0, encode_string(group))
        body = encode_string(group) + struct.pack(">ihq", -1, 0, -1)
        body += encode_partition(topic, 0, struct.pack(">q", offset) + encode_string(metadata))
        self._retry_request(OFFSET_COMMIT, 2, body)

    def fetch_offset(self, group, topic, partition=0):
        """Returns the committed offset, or -1, and its metadata."""
        entry = encode_partition(topic, partition)
        response = io.BytesIO(self._send_request(OFFSET_FETCH, 1, encode_string(group) + entry))
        response.seek(len(entry))
        offset, size = struct.unpack(">qh", response.read(10))
        return offset, response.read(max(size, 0)).decode()
