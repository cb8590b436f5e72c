from email import message_from_bytes, policy
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

import dagster as dg
import pytest

from marq_assets.orchestration.alerts import _post
from marq_assets.orchestration.home import open_instance
from marq_assets_tests.orchestration.payroll import NOT_NEGATIVE


@pytest.fixture
def smtp():
    """A mail server on loopback that keeps what it is sent."""

    class Handler(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.lower().startswith(b"data"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    server.mails.append(message_from_bytes(text, policy=policy.default))
                self.wfile.write(b"221 bye\r\n" if line.lower().startswith(b"quit") else b"250 ok\r\n")

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.mails, server.url = [], f"smtp://127.0.0.1:{server.server_address[1]}"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def tick(site, instance):
    defs = site.defs
    with dg.build_sensor_context(instance, definitions=defs) as context:
        return defs.resolve_sensor_def("alerts").evaluate_tick(context)


def test_a_failed_run_sends_one_alert_each_way_with_table_cause_and_cure(payroll, marq, webhook, smtp):
    payroll.settings = (
        f'[alerts]\nwebhook = "{webhook.url}"\nsmtp = "{smtp.url}"\n'
        'from = "marq@example.edu"\nto = ["data@example.edu"]'
    )
    assert marq(payroll, "run", "--select", "group:src").status == 0
    payroll.source("delete from pay; delete from dept")
    assert marq(payroll, "run").status == 1
    with open_instance(payroll.project) as instance:
        tick(payroll, instance)
    (post,), (mail,) = webhook.posts, smtp.mails
    assert (mail["To"], mail["Subject"]) == ("data@example.edu", f"marq: incremental failed in {payroll.root.name}")
    for text in (post["text"], mail.get_content()):
        assert all(words in text for words in ("src.pay", "src.dept", "400", "--allow-deletes")), text


def test_the_sensor_alerts_once_for_a_blocking_check_and_leaves_out_its_rows(payroll, instance, webhook):
    payroll.settings = f'[alerts]\nwebhook = "{webhook.url}"'
    payroll.stage_pay(checks=NOT_NEGATIVE)
    payroll.source("update pay set amount = -987654 where id = 7")
    payroll.execute(tables=["src.pay"], instance=instance)
    webhook.status = 503
    with pytest.raises(dg.Failure, match="503"):
        tick(payroll, instance)
    webhook.status = 200
    for _ in range(2):
        tick(payroll, instance)
    (post,) = webhook.posts
    assert "src.pay: the check `not_negative` failed. 1 row(s) offend." in post["body"]
    assert "987654" not in post["text"]


def test_an_alert_that_is_refused_is_a_warning_without_the_address(payroll, marq, webhook):
    payroll.settings, webhook.status = f'[alerts]\nwebhook = "{webhook.url}"', 500
    payroll.source("drop table pay")
    status, _, err = marq(payroll, "run", "--select", "src.pay")
    assert (status, "The alert was not sent" in err, webhook.url in err) == (1, True, False)


def test_teams_is_sent_an_adaptive_card(payroll, webhook):
    payroll.settings = f'[alerts]\nwebhook = "{webhook.url}/workflows/1f/triggers/manual/paths/invoke?sig=x"'
    _post(payroll.project, "It failed", "src.pay: *gone*\n\nRun 1")
    (post,) = webhook.posts
    (attachment,) = post["attachments"]
    assert (post["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert attachment["content"]["type"] == "AdaptiveCard"
    texts = [block["inlines"][0]["text"] for block in attachment["content"]["body"]]
    assert texts == ["It failed", "src.pay: *gone*", "Run 1"]
