from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from backtrail_ingest.kafka.poll import offset_range
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import EVENTS, create_topics


@pytest.mark.services
def test_partitions_can_be_read_the_moment_that_they_are_made(kafka):
    settings = KafkaSettings(kafka, prefix="just-made")
    with closing(settings.consumer("test")) as consumer:
        create_topics(settings, partitions=60)
        partitions = [TopicPartition(settings.topic(EVENTS), number) for number in range(60)]
        assert {offset_range(settings, consumer, partition) for partition in partitions} == {(0, 0)}
