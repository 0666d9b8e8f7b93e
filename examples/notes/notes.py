from flask import Flask, abort, request


def create_app(database):
    app = Flask(__name__)

    @app.get("/notes/<int:number>")
    def read(number):
        query = "select text from note where id = :id and owner = :user"
        row = database.execute(query, {"id": number, "user": request.headers["X-User"]}).fetchone()
        return {"text": row[0]} if row else abort(404)

    @app.post("/notes/<int:number>/archive")
    def archive(number):
        database.execute("update note set archived = 1 where id = :id", {"id": number})
        return "", 204

    return app
