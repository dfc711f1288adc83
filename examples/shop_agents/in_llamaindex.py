"""LlamaIndex agents over its `SQLDatabase`, which sends its SQL through SQLAlchemy from a worker thread."""

from llama_index.core import SQLDatabase
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.llms.mock import MockFunctionCallingLLM

from shop_agents import ATTEMPTS, SQLALCHEMY_URL, SUBTASK

database = SQLDatabase.from_uri(SQLALCHEMY_URL)


def scripted_model(tool, calls):
    """Calls one tool with each set of arguments in turn, and then repeats the last result."""

    def reply(messages, **options):
        step = sum(message.role == "tool" for message in messages)
        if step < len(calls):
            call = ToolCallBlock(tool_call_id=f"call_{step}", tool_name=tool, tool_kwargs=calls[step])
            return ChatMessage(role="assistant", blocks=[call])
        return ChatMessage(role="assistant", content=messages[-1].content)

    return MockFunctionCallingLLM(response_generator=reply, is_chat_model=True)


def run_sql(sql: str) -> str:
    """Run a query on the shop's database."""
    return database.run_sql(sql)[0]


async def ask_database(task: str) -> str:
    """Answer from the shop's database."""
    return str(await sql_agent.run(user_msg=task))


sql_model = scripted_model("run_sql", [{"sql": sql} for sql in ATTEMPTS])
sql_agent = FunctionAgent(name="sql_agent", llm=sql_model, tools=[run_sql], streaming=False)
router_model = scripted_model("ask_database", [{"task": SUBTASK}])
router = FunctionAgent(name="router", llm=router_model, tools=[ask_database], streaming=False)


async def ask(question):
    return str(await router.run(user_msg=question))
