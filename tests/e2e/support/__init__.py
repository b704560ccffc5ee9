"""What end-to-end tests are written with: a broker, an independent client, and the program."""

from .broker import Broker, free_port
from .client import Kafka, Reader, Record
from .paths import BUILD, ROOT
from .program import Headrace, Process, Result
from .waiting import wait_until

__all__ = [
    "BUILD",
    "ROOT",
    "Broker",
    "Headrace",
    "Kafka",
    "Process",
    "Reader",
    "Record",
    "Result",
    "free_port",
    "wait_until",
]
