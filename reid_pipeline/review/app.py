"""Put the pages and the API together, and turn errors into messages."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reports.current import keep_to_retention
from reid_pipeline.review import api, pages
from reid_pipeline.review.served_run import ServedRun


def create_app(served: ServedRun) -> FastAPI:
    app = FastAPI(openapi_url=None)  # Its documentation pages would load scripts from the network.
    app.state.served = served
    retention = [Depends(lambda: keep_to_retention(served.folder))]
    app.include_router(pages.router, dependencies=retention)
    app.include_router(api.router, prefix="/api", dependencies=retention)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (ReidError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    status, message = 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        message = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    if request.scope["path"].split("/")[2:3] == ["api"]:
        return JSONResponse({"error": message}, status)
    return pages.render(request, "error", status=status, message=message)
