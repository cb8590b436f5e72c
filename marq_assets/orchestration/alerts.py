"""One alert for each failed run, by e-mail or webhook."""

import html
import re
import smtplib
import ssl
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import formatdate
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import dagster as dg
import requests

from marq_assets.orchestration.failures import PlainFailure
from marq_assets.project.errors import MarqError, ProjectError
from marq_assets.project.project import Project
from marq_assets.project.secrets import scrub

# Its value is the run's own id once someone has taken on the alert. A run that is executed again inherits tags.
ALERT_TAG = "marq/alert_for"
_TIMEOUT_SECONDS = 15
_NEWS_FOR = timedelta(days=1)
_MOST_CAUSES = 20
_SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
# The path of a Workflows trigger, or of a connector.
_TEAMS = re.compile(r"/workflows/[^/]+/triggers/|/webhookb2/")
_Event = dg.DagsterEventType


def has_alerts(project: Project) -> bool:
    return bool(project.settings.alerts.webhook or project.settings.alerts.smtp)


def alert(project: Project, instance: dg.DagsterInstance, run: dg.DagsterRun, warn: Callable[[str], None]) -> None:
    """An alert that reaches no one is left for the sensor to try again."""
    settings = project.settings.alerts
    ways = [send for send, address in ((_post, settings.webhook), (_mail, settings.smtp)) if address]
    if not ways:
        return
    causes = causes_of(instance, run.run_id)
    more = [f"And {len(causes) - _MOST_CAUSES} more."] if causes[_MOST_CAUSES:] else []
    subject = f"marq: {run.job_name} failed in {project.root.name}"
    body, delivered = "\n\n".join([*causes[:_MOST_CAUSES], *more, f"Run {run.run_id}"]), False
    for send in ways:
        try:
            send(project, subject, body)
            delivered = True
        except (OSError, ValueError, MarqError) as error:
            warn(scrub(f"The alert was not sent. {error} See [alerts] in marq.toml."))
    instance.add_run_tags(run.run_id, {ALERT_TAG: run.run_id if delivered else "no one"})


def causes_of(instance: dg.DagsterInstance, run_id: str) -> list[str]:
    """Why a run failed. Sample rows are left out, as they may describe people."""
    kinds = {_Event.STEP_FAILURE, _Event.RESOURCE_INIT_FAILURE, _Event.RUN_FAILURE}
    causes: dict[str | None, str] = {}  # by step
    for entry in instance.all_logs(run_id, of_type=kinds):
        event = entry.get_dagster_event()
        if event.is_step_failure and (own := event.step_failure_data.user_failure_data):
            causes[event.step_key] = own.description or ""
        elif event.step_key not in causes and not (event.is_run_failure and causes):
            error = getattr(event.event_specific_data, "error", None)
            while error and error.cause:
                error = error.cause
            causes[event.step_key] = f"{event.message} {error.message if error else ''}".strip()
    return list(dict.fromkeys(map(scrub, causes.values())))


def alert_sensor(project: Project) -> dg.SensorDefinition:
    @dg.sensor(name="alerts", default_status=dg.DefaultSensorStatus.RUNNING, minimum_interval_seconds=30)
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Sends one alert for each failed run, as [alerts] in marq.toml says. `marq run` sends its own."""
        recent = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], updated_after=datetime.now(UTC) - _NEWS_FOR)
        runs = [run for run in context.instance.get_runs(recent) if run.tags.get(ALERT_TAG) != run.run_id]
        problems: list[str] = []
        for run in reversed(runs):
            alert(project, context.instance, run, problems.append)
            if problems:
                raise PlainFailure(" ".join(problems))
        return dg.SkipReason(f"{len(runs)} alert(s) sent.")

    return alerts


def _text(subject: str, body: str) -> dict[str, Any]:
    """Slack and Mattermost show `text`."""
    return {"text": html.escape(f"{subject}\n\n{body}", quote=False), "subject": subject, "body": body}


def _card(subject: str, body: str) -> dict[str, Any]:
    """Teams answers 202 to any message, and shows only an Adaptive Card. A TextRun is not read as Markdown."""
    runs = [{"text": subject, "weight": "Bolder"}, *({"text": part} for part in body.split("\n\n"))]
    blocks = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": blocks}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def _post(project: Project, subject: str, body: str) -> None:
    url = project.environment.expand_url(project.settings.alerts.webhook or "")
    message = (_card if _TEAMS.search(url) else _text)(subject, body)
    try:
        answer = requests.post(url, json=message, timeout=_TIMEOUT_SECONDS, allow_redirects=False)
    except requests.RequestException as error:  # its text has the address, which is itself a secret
        raise MarqError(f"The webhook could not be reached ({type(error).__name__}).") from None
    if answer.status_code >= 300:
        raise MarqError(f"The webhook answered {answer.status_code} {answer.reason}.")


def _mail(project: Project, subject: str, body: str) -> None:
    settings = project.settings.alerts
    url = urlsplit(project.environment.expand_url(settings.smtp or ""))
    if url.scheme not in _SMTP_PORTS or not url.hostname:
        raise ProjectError("`smtp` must be like smtp://host, smtp+starttls://host or smtps://host.")
    message = EmailMessage()
    message["Subject"], message["Date"] = subject, formatdate()
    message["From"], message["To"] = settings.sender, ", ".join(settings.to)
    message.set_content(body)
    connect = partial(smtplib.SMTP_SSL, context=ssl.create_default_context()) if url.scheme == "smtps" else smtplib.SMTP
    with connect(url.hostname, url.port or _SMTP_PORTS[url.scheme], timeout=_TIMEOUT_SECONDS) as server:
        if url.scheme == "smtp+starttls":
            server.starttls(context=ssl.create_default_context())
        if url.username:
            server.login(unquote(url.username), unquote(url.password or ""))
        server.send_message(message)
