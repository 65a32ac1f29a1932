"""One Neo4j Community server."""

from collections.abc import Sequence
from pathlib import Path

from neo4j import Driver, GraphDatabase
from neo4j.exceptions import DriverError, Neo4jError

from tools.services.server import Server, class_path


class Neo4j(Server):
    def __init__(self, folder: Path, heap: str = "1g", page_cache: str = "256m", database: str = "neo4j") -> None:
        super().__init__(folder)
        self.url = f"bolt://127.0.0.1:{self.port}"
        self._heap, self._database = heap, database
        settings = {
            "server.bolt.enabled": "true",
            "server.bolt.listen_address": f"127.0.0.1:{self.port}",
            "initial.dbms.default_database": database,
            "server.http.enabled": "false",
            "server.memory.pagecache.size": page_cache,
            "dbms.security.auth_enabled": "false",
            "dbms.usage_report.enabled": "false",
            "db.tx_log.preallocate": "false",
            "db.tx_log.rotation.retention_policy": "keep_none",
            "server.bolt.advertised_address": f"127.0.0.1:{self.port}",  # where neo4j:// routing leads
        }
        (folder / "neo4j.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def command(self) -> Sequence[str]:
        opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")]
        java = ["java", f"-Xmx{self._heap}", "-XX:+UseParallelGC", *opens, "-cp", class_path("neo4j")]
        return [
            *java,
            "org.neo4j.server.CommunityEntryPoint",
            f"--home-dir={self.folder}",
            f"--config-dir={self.folder}",
        ]

    def driver(self) -> Driver:
        return GraphDatabase.driver(self.url, notifications_min_severity="OFF")

    def answers(self) -> bool:
        try:
            with self.driver() as driver, driver.session(database=self._database) as session:
                session.run("RETURN 1").consume()
        except (DriverError, Neo4jError):
            return False
        return True

    def empty(self) -> None:
        """Removes the graph and keeps the schema."""
        with self.driver() as driver, driver.session(database=self._database) as session:
            session.run("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS").consume()
            session.run("MATCH (n) WHERE NOT n:Schema CALL (n) { DELETE n } IN TRANSACTIONS").consume()
