# One image for `marq ui` and `marq worker`. docs/deployment.md says how to run it.
FROM python:3.12-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends unixodbc \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/marq
COPY pyproject.toml constraints.txt README.md ./
COPY marq_assets marq_assets
COPY sql sql
COPY macros macros
COPY tests tests
RUN pip install --no-cache-dir --constraint constraints.txt ".[cluster]"

RUN useradd --uid 1000 --create-home marq && install --directory --owner marq /project
USER 1000
ENV MARQ_PROJECT=/project PYTHONUNBUFFERED=1
WORKDIR /project

EXPOSE 3000
ENTRYPOINT ["marq"]
CMD ["ui", "--host", "0.0.0.0", "--port", "3000"]
