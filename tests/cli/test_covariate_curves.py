"""The command draws a fit with covariates at the values of --at."""

from likeliest.plotting import canvas


def test_each_value_of_at_has_a_curve(run, monkeypatch):
    figures = []
    monkeypatch.setattr(canvas, "write", lambda figure, *_: figures.append(figure))
    run(
        "fit t.csv --column life --family weibull --covariates load --at load=0.5 --at load=4",
        "--kind survival --plot t.png",
        **{"t.csv": "life,load\n90,1.5\n61,1.5\n120,1.5\n33,2.5\n52,2.5\n41,2.5\n"},
    )
    assert {"load 0.5", "load 4"} <= {line.get_label() for line in figures[0].axes[0].lines}
