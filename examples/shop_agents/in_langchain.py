"""LangGraph agents with LangChain's SQL toolkit, which sends its SQL through SQLAlchemy."""

from langchain.agents import create_agent
from langchain_community.agent_toolkits import SQLDatabaseToolkit
from langchain_community.utilities import SQLDatabase
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from shop_agents import ATTEMPTS, SQLALCHEMY_URL, SUBTASK


class ScriptedModel(BaseChatModel):
    """Calls one tool with each set of arguments in turn, and then repeats the last result."""

    tool: str
    calls: list[dict]

    def _generate(self, messages, stop=None, run_manager=None, **options):
        step = sum(isinstance(message, ToolMessage) for message in messages)
        if step < len(self.calls):
            reply = AIMessage("", tool_calls=[{"name": self.tool, "args": self.calls[step], "id": f"call_{step}"}])
        else:
            reply = AIMessage(messages[-1].content)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def bind_tools(self, tools, **options):
        return self

    @property
    def _llm_type(self):
        return "scripted"


sql_model = ScriptedModel(tool="sql_db_query", calls=[{"query": sql} for sql in ATTEMPTS])
toolkit = SQLDatabaseToolkit(db=SQLDatabase.from_uri(SQLALCHEMY_URL), llm=sql_model)
sql_agent = create_agent(sql_model, toolkit.get_tools(), name="sql_agent")


@tool
def ask_database(task: str) -> str:
    """Answer from the shop's database."""
    return sql_agent.invoke({"messages": [("user", task)]})["messages"][-1].content


router = create_agent(ScriptedModel(tool="ask_database", calls=[{"task": SUBTASK}]), [ask_database], name="router")


def ask(question):
    return router.invoke({"messages": [("user", question)]})["messages"][-1].content
