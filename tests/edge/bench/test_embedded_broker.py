"""The broker of the demo and of most tests."""

from concurrent.futures import ThreadPoolExecutor

from edge.mqtt.dialer import Dialer
from edge.mqtt.link import Login
from edge.mqtt.settings import MqttSettings


def test_a_client_can_connect_while_another_subscribes(broker):
    def connect():
        return Dialer(MqttSettings(url=broker, version="3.1.1")).open(Login())

    def subscribe(link, topic):
        answers = []
        link.client.on_subscribe = lambda *answer: answers.append(answer)
        link.client.subscribe(topic)
        return link.run_until(lambda: answers, 10)

    def visit(number):
        link = connect()
        subscribed = subscribe(link, f"own/{number}")
        link.close()
        return subscribed

    first = connect()
    for number in range(20):  # each gives amqtt a chance to switch between the newcomers
        first.client.publish(f"kept/{number}", b"1", retain=True)
        assert subscribe(first, f"kept/{number}")
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(visit, range(24)))
    first.close()
