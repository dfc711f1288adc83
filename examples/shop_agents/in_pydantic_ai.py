"""pydantic-ai agents with a tool of their own, which sends its SQL through psycopg's async connection."""

import psycopg
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from shop_agents import ATTEMPTS, DATABASE_URL, SUBTASK


def scripted_model(tool, calls):
    """Calls one tool with each set of arguments in turn, and then repeats the last result."""

    def reply(messages, info):
        step = sum(isinstance(message, ModelResponse) for message in messages)
        part = ToolCallPart(tool, calls[step]) if step < len(calls) else TextPart(messages[-1].parts[-1].content)
        return ModelResponse(parts=[part])

    return FunctionModel(reply)


sql_agent = Agent(scripted_model("run_sql", [{"sql": sql} for sql in ATTEMPTS]), name="sql_agent")
router = Agent(scripted_model("ask_database", [{"task": SUBTASK}]), name="router")


@sql_agent.tool_plain
async def run_sql(sql: str) -> str:
    """Run a query on the shop's database."""
    async with await psycopg.AsyncConnection.connect(DATABASE_URL, autocommit=True) as connection:
        try:
            cursor = await connection.cursor().execute(sql)
        except psycopg.ProgrammingError as error:
            raise ModelRetry(str(error)) from None
        return str(await cursor.fetchall())


@router.tool_plain
async def ask_database(task: str) -> str:
    """Answer from the shop's database."""
    return (await sql_agent.run(task)).output


async def ask(question, **options):
    return (await router.run(question, **options)).output
