package sqlfront

import (
	"context"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/plan"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// prepared is a statement of the binary protocol: a control statement, or any other in the forms of both paths.
type prepared struct {
	*session
	control control
	cached  *plan.Statement
	parsed  *engine.Statement
}

func (s *session) Prepare(ctx context.Context, text string) (wire.Prepared, error) {
	p, err := s.prepare(ctx, text)
	return p, s.failed(err)
}

func (s *session) prepare(ctx context.Context, text string) (wire.Prepared, error) {
	s.sql.ClearWarnings()
	if c, rest, ok := parseControl(text); ok && rest == "" {
		return wire.Prepared{Statement: &prepared{session: s, control: c}}, nil
	}
	decoded, err := s.sql.Settings().Decode([]byte(text))
	if err != nil {
		return wire.Prepared{}, err
	}
	stmt, err := s.sql.ParseOne(ctx, string(decoded))
	if err == nil {
		err = s.lookAround(ctx)
	}
	if err != nil {
		return wire.Prepared{}, err
	}
	schema, err := s.sql.Describe(ctx, stmt)
	p := wire.Prepared{Statement: &prepared{session: s, cached: plan.NewStatement(string(decoded)), parsed: stmt}, Params: stmt.Params}
	if len(schema) > 0 {
		p.Columns = wire.NewColumns(s.sql.Columns(schema))
	}
	return p, err
}

func (p *prepared) Execute(ctx context.Context, params []wire.Param, out *wire.Results) error {
	p.output.Results = out
	if p.parsed == nil {
		return p.failed(p.runControl(ctx, p.control))
	}
	err := p.convert(params)
	if done := err != nil; !done {
		if done, err = p.runCached(ctx, &request{prepared: p.cached, params: p.params}); !done {
			err = p.runParsed(ctx, p.parsed, p.params)
		}
	}
	clear(p.params)
	return p.failed(err)
}

func (s *session) convert(params []wire.Param) error {
	s.params = s.params[:0]
	for i := range params {
		v, err := exec.ParamValue(&params[i])
		if settings := s.sql.Settings(); v.Kind() == codec.KindString && settings.ClientEncoding != 0 {
			var text []byte
			text, err = settings.Decode(v.Bytes())
			v = codec.Text(text)
		}
		if err != nil {
			return err
		}
		s.params = append(s.params, v)
	}
	return nil
}

func (p *prepared) Close() {}
