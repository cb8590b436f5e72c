# Oracle and SQL Server for the tests. docs/sources.md gives the commands.
services:
  oracle:
    image: gvenzl/oracle-free:23-slim-faststart
    environment:
      ORACLE_PASSWORD: ${MARQ_TEST_PASSWORD:?Choose a password for the test servers}
      APP_USER: marq
      APP_USER_PASSWORD: ${MARQ_TEST_PASSWORD}
    ports: ["127.0.0.1:1521:1521"]
    healthcheck:
      test: ["CMD", "healthcheck.sh"]
      interval: 5s
      retries: 60

  mssql:
    image: ${MARQ_TEST_MSSQL_IMAGE:?Give the full name of Microsoft's mssql/server image, 2019 or later}
    environment:
      ACCEPT_EULA: "Y"
      MSSQL_PID: Developer
      MSSQL_SA_PASSWORD: ${MARQ_TEST_PASSWORD}
    ports: ["127.0.0.1:1433:1433"]
    healthcheck:
      # The image has no step that makes a database, so the check makes it.
      test:
        - CMD-SHELL
        - >-
          /opt/mssql-tools18/bin/sqlcmd -b -C -S localhost -U sa -P "$$MSSQL_SA_PASSWORD"
          -Q "if db_id('marq') is null create database marq"
      interval: 5s
      retries: 60
