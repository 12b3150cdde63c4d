//! The Django recipe, on a small site whose orders are behind a login.

use testkit::tools;

use super::{add_browser, recipe, start_change, tour_agrees, tour_differs};
use crate::hosted::job::Job;
use crate::hosted::python::uv_job;

const PUBLISH: &str = r#"for wheel in /opt/wheels/*.whl; do
    file=${wheel##*/}; folder=/home/mirror/simple/${file%%-*}
    install -Dm644 $wheel $folder/$file
    echo "<a href='$file'>$file</a>" >$folder/index.html
done"#;

/// The mirror lacks what Django needs only on Windows.
const PROJECT: &str = r#"[project]
name = "cafe"
version = "1"
dependencies = ["django"]

[tool.uv]
environments = ["sys_platform == 'linux'"]
"#;

const MANAGE: &str = r#"import os

from django.core.management import execute_from_command_line

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line()
"#;

const SETTINGS: &str = r#"import os

SECRET_KEY = "only for this test"
ALLOWED_HOSTS = ["localhost"]
ROOT_URLCONF = "cafe.urls"
STATIC_URL = "static/"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "cafe",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": os.environ["DATABASE_URL"].removeprefix("sqlite:///"),
    }
}
"#;

/// Each seeding gives the orders other codes.
const MODELS: &str = r#"import uuid

from django.db import models


class Order(models.Model):
    code = models.UUIDField(default=uuid.uuid4)
    item = models.TextField()
"#;

const URLS: &str = r#"from django.urls import include, path
from django.views.generic import DetailView, ListView

from .models import Order

urlpatterns = [
    path("", ListView.as_view(model=Order)),
    path("orders/<int:pk>/", DetailView.as_view(model=Order)),
    path("accounts/", include("django.contrib.auth.urls")),
]
"#;

const DEMO: &str = r#"[
  {"model": "cafe.order", "fields": {"item": "latte"}},
  {"model": "cafe.order", "fields": {"item": "mocha"}}
]"#;

const LAYOUT: &str = r#"{% load static %}<!doctype html><title>Cafe</title>
<link rel="stylesheet" href="{% static 'cafe.css' %}">{% block page %}{% endblock %}"#;

const PAGES: [(&str, &str); 3] = [
    (
        "registration/login.html",
        r#"<form method="post">{% csrf_token %}{{ form }}
        <input type="hidden" name="next" value="{{ next }}"><button>Log in</button></form>"#,
    ),
    (
        "cafe/order_list.html",
        r#"<h1>Orders</h1>
        {% for it in object_list %}<p><a href="/orders/{{ it.pk }}/">{{ it.item }}</a>{% endfor %}"#,
    ),
    ("cafe/order_detail.html", "<h1>{{ order.code }}</h1><p>One {{ order.item }}"),
];

const MAKE_MIGRATIONS: &str =
    "DATABASE_URL=sqlite:///:memory: .venv/bin/python manage.py makemigrations cafe";

fn site() -> Job {
    let job = uv_job();
    add_browser(&job);
    job.provide(&tools::package("django"), "/opt/wheels").step(PUBLISH);
    job.write(".gitignore", ".venv\n__pycache__\n");
    job.write("manage.py", MANAGE).write("settings.py", SETTINGS);
    job.write("cafe/__init__.py", "").write("cafe/models.py", MODELS).write("cafe/urls.py", URLS);
    job.write("cafe/fixtures/demo.json", DEMO).write("cafe/static/cafe.css", "h1 {color: teal}");
    job.write("cafe/templates/layout.html", LAYOUT);
    for (name, body) in PAGES {
        let page = ["{% extends 'layout.html' %}{% block page %}", body, "{% endblock %}"];
        job.write(&format!("cafe/templates/{name}"), page.concat());
    }
    job.write("pyproject.toml", PROJECT).step(&format!("uv sync; {MAKE_MIGRATIONS}"));
    start_change(&job, &recipe("Django"));
    job
}

/// Commits a field of this kind, with the migration that Django writes for it.
fn add_field(job: &Job, field: &str) {
    job.step(&format!(
        "git reset -q --hard main
        echo '    table = models.{field}' >>cafe/models.py
        {MAKE_MIGRATIONS}
        git add -A; git commit -qm 'Note the table of each order'"
    ));
}

#[test]
#[ignore = "needs uv and Django, and starts a browser"]
fn only_a_migration_that_suits_the_rows_passes() {
    let job = site();
    add_field(&job, "IntegerField(default=1, unique=True)");
    let blocked = job.verify("true").exits(1).says("UNIQUE constraint failed");
    blocked.says("breaks the policy's setup").says("started with the seed's data");

    add_field(&job, "IntegerField(null=True, unique=True)");
    tour_agrees(&job).says("Building the head from the cache");
}

#[test]
#[ignore = "needs uv and Django, and starts a browser"]
fn the_tour_shows_what_a_page_behind_the_login_has_lost() {
    let job = site();
    job.step(
        "sed -i s/order.item/order.name/ cafe/templates/cafe/order_detail.html
        git commit -qam 'Rename a field in one place'",
    );
    tour_differs(&job).says("-  - paragraph: One latte").says("-  - paragraph: One mocha");
}
